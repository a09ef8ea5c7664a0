# frozen_string_literal: true

# Three producers fill a SizedQueue.
#
#   dead     its consumer has ended
#   blocked  its consumer is stuck writing to a pipe that nobody reads
#   slow     the healthy twin: its consumer takes half a second for each
require_relative "workload"

Workload.init(%w[dead blocked slow])

class Mailer
  def initialize
    @queue = SizedQueue.new(2)
    @unread, @log = IO.pipe
  end

  def enqueue
    @queue.push(:mail)
  end

  def deliver
    @queue.pop
    Workload.word?("blocked") ? @log.write("x" * 1_000_000) : sleep(0.5)
  end
end

mailer = Mailer.new
Workload.spawn("consumer") { mailer.deliver until Workload.word?("dead") }
Workload.spawn_many("producer", 3) { loop { mailer.enqueue } }
Workload.hang
