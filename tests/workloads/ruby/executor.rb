# frozen_string_literal: true

# Fixed thread pools from concurrent-ruby, with every worker in a wait that never ends.
#   own_queue  each task waits for a future that is queued behind it
#   socket     each waits for one reply from a silent service
#   loops      the healthy twin: endless loops that merely live in pools
require_relative "workload"
require_relative "debian_gems"
require "concurrent"
require "socket"

WORKERS = 2

class Tasks
  def initialize
    # The kernel completes the connections, and nobody accepts them.
    @silent = TCPServer.new("127.0.0.1", 0)
  end

  def port
    @silent.addr[1]
  end

  def split(pool)
    Concurrent::Future.execute(executor: pool) { :part }.value
  end

  def fetch
    TCPSocket.new("127.0.0.1", port).gets
  end

  def consume
    messages = Queue.new
    loop { messages.pop }
  end

  def tick
    loop { sleep 600 }
  end

  def subscribe
    socket = TCPSocket.new("127.0.0.1", port)
    while (line = socket.gets)
      warn line
    end
  end
end

# Gives each worker of a new pool the task. None begins before all have one.
def occupy(name)
  pool = Concurrent::FixedThreadPool.new(WORKERS, name: name)
  all_taken = Concurrent::CountDownLatch.new(WORKERS)
  WORKERS.times do
    pool.post do
      all_taken.count_down
      all_taken.wait
      yield pool
    ensure
      # The pool would swallow the error, and a twin would be quiet for the wrong reason.
      warn "a task of #{name} ended: #{$!.inspect}"
      exit!(1)
    end
  end
  all_taken.wait
end

Workload.init(%w[own_queue socket loops])
tasks = Tasks.new
occupy("reports") { |pool| tasks.split(pool) } if Workload.word?("own_queue")
occupy("reports") { tasks.fetch } if Workload.word?("socket")
if Workload.word?("loops")
  occupy("consumer") { tasks.consume }
  occupy("ticker") { tasks.tick }
  occupy("subscriber") { tasks.subscribe }
end
Workload.hang(workers: WORKERS, queued: Workload.word?("own_queue") ? WORKERS : 0,
              peer: "127.0.0.1:#{tasks.port}")
