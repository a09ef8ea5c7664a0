# frozen_string_literal: true

# The main thread runs a command that writes a megabyte to its standard error.
#   unread   It reads the standard output first, so neither can go on.
#   waited   It waits for the command's end before it reads, so neither can go on.
#   read     It reads both at once, again and again.
#   late     It waits for the end, and another thread reads every 20 s.
#   timeout  It waits for the end, but for 100 s at most.
require "open3"
require "timeout"
require_relative "workload"

Workload.init(%w[unread waited read late timeout])
COMMAND = ["sh", "-c", "head -c 1000000 /dev/zero >&2; sleep 0.5; echo done"].freeze
PIPES = Queue.new

def convert_video
  errors = IO.popen(COMMAND, err: %i[child out])
  PIPES << errors
  Process.wait(errors.pid)
end

def describe_video
  return Open3.capture3(*COMMAND) if Workload.word?("read")
  return Timeout.timeout(100) { convert_video } if Workload.word?("timeout")
  return convert_video unless Workload.word?("unread")

  Open3.popen3(*COMMAND) { |_input, output, errors| [output.read, errors.read] }
end

Workload.spawn("collector") { loop { PIPES.pop.read if sleep 20 } } if Workload.word?("late")
Workload.spawn("clock") { Workload.hang }
loop { describe_video }
