# frozen_string_literal: true

# Forty threads at a time start, nap and end, in a process that is mostly idle.
#
#   hog  one of each forty runs Ruby for 50 ms, while the others wait for the GVL
require_relative "workload"

THREADS = 40

def render
  done_at = Workload.now + 0.050
  1_000.times { |row| row * row } while Workload.now < done_at
end

Workload.init(%w[hog])
Workload.outrank_other_processes
Workload.start
rounds = []
while Workload.running?
  began_at = Workload.now
  threads = Array.new(THREADS) { Thread.new { sleep 0.002 } }
  threads << Thread.new { render } if Workload.word?("hog")
  threads.each(&:join)
  rounds << Workload.now - began_at
  sleep Workload.word?("hog") ? 0.200 : 0.040
end
# No wait outlasts its round. A busy host can stretch one.
puts JSON.generate(most_in_long_waits: THREADS * rounds.select { |seconds| seconds > 0.010 }.sum)
