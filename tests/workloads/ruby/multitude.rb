# frozen_string_literal: true

# Two threads are deadlocked and two pass work along. After them come 1,200 idle ones.
#   healthy  there is no deadlock
#   ractors  the idle ones are 4,200 Ractors
require_relative "workload"

def pass_work_along
  jobs = Queue.new
  Workload.spawn("consumer") { loop { jobs.pop } }
  Workload.spawn("producer") do
    loop do
      jobs << :job
      sleep 0.01
    end
  end
end

Workload.init(%w[healthy ractors])
Workload.deadlock("transfer", "audit") unless Workload.word?("healthy")
pass_work_along
if Workload.word?("ractors")
  Warning[:experimental] = false
  # Or each new one would be collected around, with all the others stopped.
  GC.disable
  4200.times { Ractor.new { Ractor.receive } }
else
  idle = Workload.spawn_many("idle", 1200) { sleep }
  sleep 0.1 until idle.all?(&:stop?)
end
Workload.hang
