# frozen_string_literal: true

# A deadlock, and beside it a hog of the GVL. It loads nothing, so a Ruby with no library runs it.
class Bank
  LOCKS = [Mutex.new, Mutex.new].freeze

  def transfer
    nest(*LOCKS)
  end

  def audit
    nest(*LOCKS.reverse)
  end

  def nest(first, second)
    first.synchronize do
      sleep 0.01 until second.locked?
      second.lock
    end
  end
end

class Report
  def build
    row = 0
    row += 1 while row < 100_000
  end
end

def start(name, &body)
  Thread.new(&body).name = name
end

start("transfer") { Bank.new.transfer }
start("audit") { Bank.new.audit }
sleep 0.01 until Bank::LOCKS.all?(&:locked?)
sleep 0.1
3.times { |number| start("handler-#{number}") { loop { sleep 0.01 } } }
trap("USR1") { start("reporter") { loop { Report.new.build } } }
puts "ready #{Process.pid}"
$stdout.flush
sleep Float(ARGV.last)
exit!(0)
