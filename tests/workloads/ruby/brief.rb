# frozen_string_literal: true

# Three threads give up the GVL for a system call thousands of times a second, and now and then
# sleep. One of them works for longer between its calls.
require_relative "workload"

def serve(rows)
  loop do
    200.times do
      rows.times { |row| row * row }
      File.stat("/")
    end
    sleep 0.02
  end
end

Workload.init([])
Workload.spawn("slow") { serve(6000) }
Workload.spawn_many("fast", 2) { serve(2000) }
Workload.hang
