# frozen_string_literal: true

# Export#run keeps the collector busy. Afterwards the heap stands still, and it prints GC.stat
# and how many objects some classes have.
#
#   allocation  with objects, in a heap whose minor collections are slow
#   malloc      with large strings
#   explicit    with GC.start
#   light       the healthy twin: it allocates as much as a busy server
#
# With `untimed`, Ruby's own clock is off.
require_relative "workload"

Workload.init(%w[allocation malloc explicit light untimed])
Workload.load_extension
Workload.outrank_other_processes
GC.measure_total_time = false if Workload.word?("untimed")

class Invoice; end
class Receipt < Invoice; end

class Export
  def initialize
    @invoices = Array.new(30_000) { Invoice.new }
    @receipts = Array.new(5000) { |index| index.even? ? Receipt.new : Receipt.new.extend(Comparable) }
    # An old array that is written to is marked again by each minor collection.
    rows = Workload.word?("malloc") ? 4_000_000 : 1_000_000
    @rows = Array.new(Workload.word?("light") ? 1 : rows, @invoices)
  end

  def run
    @rows[0] = []
    return GC.start if Workload.word?("explicit")
    return String.new(capacity: 4_000_000) if Workload.word?("malloc")

    1000.times { [] }
    20_000.times { |number| number * number } if Workload.word?("light")
  end
end

export = Export.new
4.times { GC.start }
Extension.watch_gc
Workload.start
before = GC.stat
seconds_before = Extension.gc_seconds
export.run while Workload.running?
GC.start
classes = [Invoice, Receipt, String].map do |kind|
  [kind.name, ObjectSpace.each_object(kind).count { |object| object.instance_of?(kind) }]
end
puts JSON.generate(classes: classes.to_h, before: before, after: GC.stat,
                   hook_seconds: Extension.gc_seconds - seconds_before)
sleep 120
