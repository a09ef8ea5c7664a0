# frozen_string_literal: true

require_relative "workload"

# The threads that use a connection pool, whichever library it is from.
module Borrowers
  COUNT = 6
  HOLD_SECONDS = 0.03
  # Longer than any run, so that nobody gives up.
  TIMEOUT = 600

  class << self
    def pool_size
      Workload.word?("roomy") ? COUNT : 2
    end

    # Calls the block over and over in each thread. It returns when it got its connection.
    def take_turns
      Workload.start
      threads = Workload.spawn_many("borrower", COUNT) do
        waited = 0
        while Workload.running?
          asked_at = Workload.now
          waited += yield - asked_at
          # Or the thread that gave a connection back would take it again at once.
          sleep 0.005
        end
        waited
      end
      puts JSON.generate(size: pool_size, wait_seconds: threads.sum(&:value))
    end

    # Has the block take every connection for good, and then queues two threads behind that.
    def queue_behind_leak(&checkout)
      taken = Queue.new
      leakers = Workload.spawn_many("leaker", pool_size) do
        taken << checkout.call
        Queue.new.pop
      end
      pool_size.times { taken.pop }
      borrowers = Workload.spawn_many("borrower", 2, &checkout)
      # ActiveRecord takes back a dead thread's connection, but only as another begins to wait.
      sleep 0.1 until borrowers.all?(&:stop?)
      leakers.each(&:kill).each(&:join) if Workload.word?("ended")
      Workload.hang(size: pool_size)
    end
  end
end
