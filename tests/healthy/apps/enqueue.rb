# frozen_string_literal: true

# Queues jobs at a steady rate. Usage: enqueue.rb JOB RATE SECONDS

require "sidekiq"

job, rate, seconds = ARGV[0], Float(ARGV[1]), Float(ARGV[2])
deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
while Process.clock_gettime(Process::CLOCK_MONOTONIC) < deadline
  Sidekiq::Client.push("class" => job, "args" => [1], "retry" => false)
  sleep(1 / rate)
end
