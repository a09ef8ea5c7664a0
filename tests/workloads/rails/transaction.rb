# frozen_string_literal: true

# Two threads are stuck behind a Mutex. One has used ActiveRecord, and waits:
#   inside     in a `transaction` block
#   saving     in a callback of `save`, which opens a transaction by itself
#   committed  in an after_commit callback
#   outside    after the block
#   filing     in a `transaction` block, but for a file lock
#   holding    after the block, while the holder sleeps inside a transaction of its own
require "active_record"
require_relative "../ruby/workload"

Workload.init(%w[inside saving committed outside filing holding])
RATES_LOCK = Mutex.new

ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")

class Order < ActiveRecord::Base
  after_save { look_up_rate if Workload.word?("saving") }
  after_commit { look_up_rate if Workload.word?("committed") }
end

def look_up_rate = RATES_LOCK.synchronize { 1 }

def look_up_rate_file
  holder, waiter = Array.new(2) { File.open("/proc/#{Process.pid}/comm") }
  holder.flock(File::LOCK_EX)
  waiter.flock(File::LOCK_EX)
  holder.close
end

def refresh_rates = RATES_LOCK.synchronize { sleep }

def check_out
  Thread.current[:database] = Order.connection.raw_connection
  Order.connection.create_table(:orders)
  Order.create!
  Order.transaction do
    Order.create!
    look_up_rate if Workload.word?("inside")
    look_up_rate_file if Workload.word?("filing")
  end
  look_up_rate
end

Workload.spawn("refresher") do
  Workload.word?("holding") ? Order.transaction { refresh_rates } : refresh_rates
end
sleep 0.01 until RATES_LOCK.locked?
Workload.spawn("browser") { look_up_rate }
buyer = Workload.spawn("buyer") { check_out }
sleep 0.05 until buyer.backtrace.any?(/look_up_rate/)
Workload.hang(in_transaction: buyer[:database].transaction_active?)
