# frozen_string_literal: true

# Each request takes a free Mutex 1,000 times, while two other threads contend for another.
# Its truth has the requests' latencies.
require_relative "workload"

Workload.init([])

contended = Mutex.new
free = Mutex.new
latencies = []
Workload.start
Workload.spawn_many("rival", 2) do
  while Workload.running?
    contended.synchronize { sleep 0.020 }
    sleep 0.002
  end
end
while Workload.running?
  began_at = Workload.now
  1000.times { free.synchronize { nil } }
  latencies << (Workload.now - began_at)
  sleep 0.0005
end
latencies.sort!
puts JSON.generate(requests: latencies.size, p99: latencies[latencies.size * 0.99],
                   p999: latencies[latencies.size * 0.999])
exit!(0)
