# frozen_string_literal: true

# The main thread runs a command that writes a megabyte to its standard error.
#   unread  It reads the standard output first, so neither can go on.
#   read    It reads both at once, again and again.
require "open3"
require_relative "workload"

Workload.init(%w[unread read])
COMMAND = ["sh", "-c", "head -c 1000000 /dev/zero >&2; sleep 0.5; echo done"].freeze

def describe_video
  return Open3.capture3(*COMMAND) if Workload.word?("read")

  Open3.popen3(*COMMAND) { |_input, output, errors| [output.read, errors.read] }
end

Workload.spawn("clock") { Workload.hang }
loop { describe_video }
