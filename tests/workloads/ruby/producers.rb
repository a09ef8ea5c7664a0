# frozen_string_literal: true

# Three producers fill a SizedQueue.
#
#   dead     its consumer has ended
#   blocked  its consumer is stuck writing to a pipe that nobody reads
#   slow     the healthy twin: its consumer takes half a second for each
#   long     another: it sleeps for a minute in each
#   child    another: it waits that long for a child
#   steps    another: it sleeps that long in short steps
require_relative "workload"

Workload.init(%w[dead blocked slow long child steps])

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
    return @log.write("x" * 1_000_000) if Workload.word?("blocked")
    return system("sleep", "60") if Workload.word?("child")
    return 600.times { sleep 0.1 } if Workload.word?("steps")

    sleep(Workload.word?("long") ? 60 : 0.5)
  end
end

mailer = Mailer.new
Workload.spawn("consumer") { mailer.deliver until Workload.word?("dead") }
Workload.spawn_many("producer", 3) { loop { mailer.enqueue } }
Workload.hang
