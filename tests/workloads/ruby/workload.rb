# frozen_string_literal: true

require "json"

# What every Ruby workload shares. The protocol is that of the C ones: see workload.h.
# Each takes the word `mn`, for M:N threads.
module Workload
  GATE_SECONDS = 60

  class << self
    def init(known_words)
      numbers, @words = ARGV.partition { |word| word.match?(/\A[\d.]+\z/) }
      @duration = Float(numbers.last || 10)
      $stdout.sync = true
      restart_with_mn_threads if @words.delete("mn")
      return if (@words - known_words).empty?

      abort "usage: #{$PROGRAM_NAME} [WORD...] [SECONDS]\nwords: #{known_words.join(' ')}"
    end

    def restart_with_mn_threads
      return if ENV.key?("RUBY_MN_THREADS")

      exec({ "RUBY_MN_THREADS" => "1" }, RbConfig.ruby, $PROGRAM_NAME, *ARGV)
    end

    def word?(word)
      @words.include?(word)
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end

    def running?
      now < @deadline
    end

    def time_left
      [@deadline - now, 0].max
    end

    # Behind a hog that is itself short of a CPU, the one cause is starvation.
    def outrank_other_processes
      Process.setpriority(Process::PRIO_PROCESS, 0, -10) if Process.euid.zero?
    end

    # Loads extension.c, as built for this Ruby's C library.
    def load_extension
      libc = File.read("/proc/self/maps").include?("musl") ? "musl" : "glibc"
      build = File.expand_path(ENV.fetch("BUILD", "build"), "#{__dir__}/../../..")
      require "#{build}/workloads/#{libc}/extension.so"
    end

    def spawn(name, &body)
      Thread.new(&body).tap do |thread|
        thread.name = name
        thread.abort_on_exception = true
      end
    end

    def spawn_many(prefix, count, &body)
      (1..count).map { |number| spawn("#{prefix}-#{number}", &body) }
    end

    # Two threads of these names take two locks in opposite orders.
    def deadlock(one, other)
      locks = [Mutex.new, Mutex.new]
      { one => locks, other => locks.reverse }.each do |name, (first, second)|
        spawn(name) do
          first.synchronize do
            sleep 0.01 until second.locked?
            second.lock
          end
        end
      end
    end

    # Prints the ready line, waits at the gate if there is one, and starts the clock.
    def start
      opened = false
      trap("USR1") { opened = true }
      puts "ready #{Process.pid}"
      give_up_at = now + GATE_SECONDS
      sleep 0.05 while ENV.key?("WORKLOAD_GATED") && !opened && now < give_up_at
      @deadline = now + @duration
    end

    # Lets the threads block, prints the ready line and the truth, and exits when time is up.
    # Its timed sleep keeps Ruby's own deadlock check silent, as in any server.
    def hang(**truth)
      sleep 0.3
      puts "ready #{Process.pid}", JSON.generate(blocked_at: now, **truth)
      sleep @duration
      exit!(0)
    end

    # Seconds that two lists of [start, end] intervals share, counted once per pair.
    def overlap(waits, holds)
      waits.product(holds).sum do |(wait_start, wait_end), (hold_start, hold_end)|
        [[wait_end, hold_end].min - [wait_start, hold_start].max, 0].max
      end
    end

    def length(intervals)
      intervals.sum { |start, finish| finish - start }
    end
  end
end
