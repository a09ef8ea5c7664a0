# frozen_string_literal: true

# Six threads share two connections from the connection_pool gem, to a slow service.
#   roomy  a connection for each thread
#   sleep  a holder sleeps instead of using its connection
#   idle   the connections stay with threads that went back to waiting for work
#   ended  or with threads that have ended
#   many   the main thread keeps the one connection of each of 70 pools
require_relative "borrowers"
require_relative "debian_gems"
require "connection_pool"
require "socket"

class Orders
  def initialize(pool)
    @pool = pool
  end

  def look_up
    @pool.with do |socket|
      got_at = Workload.now
      socket.puts("order")
      socket.gets
      got_at
    end
  end

  def back_off
    @pool.with do
      got_at = Workload.now
      sleep Borrowers::HOLD_SECONDS
      got_at
    end
  end
end

def connect
  ours, theirs = UNIXSocket.pair
  Workload.spawn("service") do
    while theirs.gets
      sleep Borrowers::HOLD_SECONDS
      theirs.puts("found")
    end
  end
  ours
end

Workload.init(%w[roomy sleep idle ended many])
if Workload.word?("many")
  70.times do |number|
    tiny = ConnectionPool.new(size: 1, timeout: 3600) { Object.new }
    tiny.checkout
    Workload.spawn("borrower-#{number}") { tiny.checkout }
  end
  Workload.hang
end
sockets = Array.new(Borrowers.pool_size) { connect }
pool = ConnectionPool.new(size: sockets.size, timeout: Borrowers::TIMEOUT) { sockets.pop }
orders = Orders.new(pool)

if Workload.word?("idle") || Workload.word?("ended")
  Borrowers.queue_behind_leak { pool.checkout }
else
  Borrowers.take_turns { Workload.word?("sleep") ? orders.back_off : orders.look_up }
end
