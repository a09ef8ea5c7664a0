# frozen_string_literal: true

# Report#build hogs the GVL, and three threads that only nap wait for it on every waking.
#
#   two_hogs  Thumbnail#resize hogs it too, in bursts
#   crowd     thirty threads nap
#   healthy   nobody does
require_relative "workload"

class Report
  def build
    total = 0
    4_000.times { |row| total += row * row }
    total
  end
end

class Thumbnail
  def resize
    "100x100" =~ /x/ # Puts $~ in the slot that otherwise names the method.
    pixel = 0
    pixel += 1 while pixel < 10_000
  end
end

# One thread's record of when it waited for the GVL and when it held it.
class Timeline
  # A step of work takes under 1 ms and a hog's turn at least 60, so a longer gap is a wait.
  MIN_GAP = 0.040

  attr_reader :waits, :holds

  def initialize(runnable_at)
    @waits = [[runnable_at, Workload.now]]
    @holds = []
  end

  # Whatever a sleep overruns by was spent waiting for the GVL.
  def nap(seconds)
    asked_at = Workload.now
    note_gap_since_waking(asked_at)
    sleep seconds
    @waits << [asked_at + seconds, @woke_at = Workload.now]
  end

  def work_for(seconds)
    held_since = last = Workload.now
    note_gap_since_waking(last)
    stop_at = last + seconds
    while last < stop_at
      yield
      time = Workload.now
      if time - last > MIN_GAP
        @holds << [held_since, last]
        @waits << [last, time]
        held_since = time
      end
      last = time
    end
    @holds << [held_since, @woke_at = last]
  end

  private

  # The timer can also take the GVL away between two steps.
  def note_gap_since_waking(time)
    @waits << [@woke_at, time] if @woke_at && time - @woke_at > MIN_GAP
  end
end

Workload.init(%w[two_hogs crowd healthy])
# First, since from 3.3 waitwho misses the GVL wait that ends a sleep from before the attach.
Workload.start
gate = Queue.new

# The names are longer than the 15 bytes that the kernel keeps.
threads = Workload.spawn_many("request handler thread", Workload.word?("crowd") ? 30 : 3) do
  timeline = Timeline.new(gate.pop)
  timeline.nap(0.050) while Workload.running?
  timeline
end
unless Workload.word?("healthy")
  threads << Workload.spawn("monthly report builder") do
    timeline = Timeline.new(gate.pop)
    report = Report.new
    timeline.work_for(Workload.time_left) { report.build }
    timeline
  end
end
if Workload.word?("two_hogs")
  threads << Workload.spawn("thumbnail resizer thread") do
    timeline = Timeline.new(gate.pop)
    thumbnail = Thumbnail.new
    while Workload.running?
      timeline.work_for(0.070) { thumbnail.resize }
      timeline.nap(0.050)
    end
    timeline
  end
end

sleep 0.01 until gate.num_waiting == threads.size
threads.each { gate << Workload.now }
# Joining any sooner would make this thread a waiter too.
sleep Workload.time_left + 0.3

timelines = threads.map { |thread| [thread.name, thread.value] }.to_h
waits = timelines.values.flat_map(&:waits)
puts JSON.generate(
  wait_seconds: timelines.transform_values { |line| Workload.length(line.waits) },
  waits: waits.map { |start, finish| finish - start },
  blame_share: timelines.transform_values do |line|
    Workload.overlap(waits, line.holds) / Workload.length(waits)
  end
)
