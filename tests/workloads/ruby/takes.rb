# frozen_string_literal: true

# Locks that are taken in one method and held in another, so that no holder's stack shows where.
# By default Mailer#open_session takes one for a slow delivery, and three threads wait.
#
#   monitor  it is a Monitor
#   leak     Mailer#open_session is left by an exception, and its thread goes back to its queue
#   hot      a thread also takes a free lock as fast as it can
require "monitor"
require_relative "workload"

Workload.init(%w[mutex monitor leak hot])

class Mailer
  attr_reader :acquisitions

  def initialize
    @lock = Workload.word?("monitor") ? Monitor.new : Mutex.new
    @acquisitions = 0
  end

  def open_session(address)
    Workload.word?("monitor") ? @lock.enter : @lock.lock
    @acquisitions += 1
    raise ArgumentError, "no address" unless address
  end

  def deliver(address)
    open_session(address)
    sleep 0.020
    Workload.word?("monitor") ? @lock.exit : @lock.unlock
  rescue ArgumentError
    nil
  end

  def peek
    @lock.synchronize { @acquisitions += 1 }
  end
end

def repeat(pause = 0.005)
  while Workload.running?
    yield
    sleep pause
  end
end

def take_free_lock
  lock = Mutex.new
  taken = 0
  repeat { 20_000.times { lock.synchronize { taken += 1 } } }
end

mailer = Mailer.new
Workload.start
began_at = Workload.now
# They pause for longer than the sender, so that each has one turn between two deliveries.
Workload.spawn_many("reader", 3) { repeat(0.012) { mailer.peek } }
Workload.spawn("counter") { take_free_lock } if Workload.word?("hot")
Workload.spawn("sender") do
  3.times { mailer.deliver("a") }
  next repeat { mailer.deliver("a") } unless Workload.word?("leak")

  mailer.deliver(nil)
  Queue.new.pop
end
sleep Workload.time_left
puts JSON.generate(acquisitions_per_second: mailer.acquisitions / (Workload.now - began_at))
exit!(0)
