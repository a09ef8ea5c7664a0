# frozen_string_literal: true

# Three Ractors, each with its own GVL: two compute, and one waits for a message.
#
#   hog       in the first, a hog keeps two threads from the GVL, and they time that
#   deadlock  in the first, two threads take two locks in opposite orders
require_relative "workload"

Workload.init(%w[hog deadlock])
Workload.outrank_other_processes
Warning[:experimental] = false

class Report
  def build
    20_000.times { |row| row * row }
  end
end

module Jobs
  module_function

  def named(name, &body)
    Thread.new(&body).tap { |thread| thread.name = name }
  end

  def nap_until(deadline)
    waited = 0
    while (began_at = Workload.now) < deadline
      sleep 0.020
      waited += Workload.now - began_at - 0.020
    end
    waited
  end

  def hog(deadline)
    nappers = %w[napper-1 napper-2].map { |name| named(name) { nap_until(deadline) } }
    named("hog") { Report.new.build while Workload.now < deadline }.join
    nappers.to_h { |thread| [thread.name, thread.value] }
  end

  def deadlock
    Workload.deadlock("left", "right")
    sleep 3600
  end

  def compute_alone
    loop do
      Report.new.build
      sleep 0.020
    end
  end
end

Ractor.new { Ractor.receive }
Ractor.new { Jobs.compute_alone }
if Workload.word?("hog")
  first = Ractor.new { Jobs.hog(Ractor.receive) }
  Workload.start
  first.send(Workload.now + Workload.time_left)
  puts JSON.generate(wait_seconds: first.respond_to?(:value) ? first.value : first.take)
  exit!(0)
end
Workload.word?("deadlock") ? Ractor.new { Jobs.deadlock } : Ractor.new { Jobs.compute_alone }
Workload.hang
