# frozen_string_literal: true

# Threads that wait for a Mutex, or with `monitor` a Monitor, for ever.
#
#   deadlock      two threads take two locks in opposite orders
#   joins         two threads wait for each other's end
#   enumerator    a thread asks for its own lock from inside an Enumerator (3.0 and 3.1 allow it)
#   orphan        the holder forgot to unlock, and is back waiting for work
#   retrying      with `orphan`: the waiters time out and come back, as under Rack::Timeout
#   left_block    the holder left a Fiber suspended inside its synchronize block, and carries on
#   leaked_entry  the holder entered the Monitor twice and left it once, and carries on
#   ensured       the holder locked by hand, and awaits a reply with the unlock in an ensure
#   timed         the same with no ensure, but a timeout on the wait
#   helper        the same inside a helper that the waiters use too
#   sleep         the holder sleeps inside its block (the default)
#   read          the holder reads a connection whose peer never answers
require "monitor"
require "socket"
require "timeout"
require_relative "workload"

Workload.init(%w[deadlock enumerator orphan left_block leaked_entry ensured helper sleep read
                 joins retrying timed mutex monitor])

MONITORS = Workload.word?("monitor")
ACCOUNT_LOCK = MONITORS ? Monitor.new : Mutex.new
JOURNAL_LOCK = ACCOUNT_LOCK.class.new

class Bank
  def transfer
    ACCOUNT_LOCK.synchronize do
      Thread.pass until @auditing
      JOURNAL_LOCK.synchronize { raise "no deadlock" }
    end
  end

  def audit
    JOURNAL_LOCK.synchronize do
      @auditing = true
      ACCOUNT_LOCK.synchronize { raise "no deadlock" }
    end
  end

  def open_account
    MONITORS ? ACCOUNT_LOCK.enter : ACCOUNT_LOCK.lock
  end

  def keep_trying(seconds)
    Timeout.timeout(seconds) { open_account }
  rescue Timeout::Error
    seconds = 3
    retry
  end

  # One exit for two entries: the state that an ill-timed Timeout leaves on older Rubies.
  def leak_entry
    ACCOUNT_LOCK.synchronize { ACCOUNT_LOCK.enter }
  end

  # The Enumerator's Fiber stays suspended inside the block.
  def first_entry
    Enumerator.new { |entries| ACCOUNT_LOCK.synchronize { entries << 1 } }
  end

  def fetch_rates
    ACCOUNT_LOCK.synchronize do
      ours, @theirs = UNIXSocket.pair
      Workload.word?("read") ? ours.read(1) : sleep(3600)
    end
  end

  def await_reply
    ACCOUNT_LOCK.lock
    Queue.new.pop
  ensure
    ACCOUNT_LOCK.unlock
  end

  def await_reply_for_a_while
    open_account
    own = Mutex.new
    own.synchronize { ConditionVariable.new.wait(own, 600) }
  end

  def with_lock(&block)
    ACCOUNT_LOCK.synchronize(&block)
  end

  def await_reply_in_helper
    with_lock { Queue.new.pop }
  end

  def balance_in_helper
    with_lock { raise "no hang" }
  end

  def balance
    ACCOUNT_LOCK.synchronize { raise "no hang" }
  end
end

def start_holder(name, &body)
  Workload.spawn(name, &body)
  sleep 0.01 until MONITORS ? ACCOUNT_LOCK.mon_locked? : ACCOUNT_LOCK.locked?
end

bank = Bank.new
if Workload.word?("deadlock")
  start_holder("transfer") { bank.transfer }
  Workload.spawn("audit") { bank.audit }
elsif Workload.word?("joins")
  others = [Queue.new, Queue.new]
  threads = others.map { |other| Workload.spawn("joiner") { other.pop.join } }
  others.zip(threads.reverse) { |other, thread| other << thread }
elsif Workload.word?("enumerator")
  start_holder("reader") { ACCOUNT_LOCK.synchronize { bank.first_entry.next } }
elsif Workload.word?("orphan")
  start_holder("holder") do
    bank.open_account
    Queue.new.pop
  end
  # They give up in turn, so that one has always waited for over a second.
  first_timeouts = [1.5, 3]
  Workload.spawn_many("waiter", 2) do
    Workload.word?("retrying") ? bank.keep_trying(first_timeouts.shift) : bank.open_account
  end
elsif Workload.word?("left_block") || Workload.word?("leaked_entry")
  start_holder("holder") do
    Workload.word?("left_block") ? (@entries = bank.first_entry).next : bank.leak_entry
    loop { sleep 0.050 }
  end
  Workload.spawn_many("waiter", 2) { bank.balance }
elsif Workload.word?("ensured")
  start_holder("holder") { bank.await_reply }
  Workload.spawn_many("waiter", 2) { bank.balance }
elsif Workload.word?("timed")
  start_holder("holder") { bank.await_reply_for_a_while }
  Workload.spawn_many("waiter", 2) { bank.balance }
elsif Workload.word?("helper")
  start_holder("holder") { bank.await_reply_in_helper }
  Workload.spawn_many("waiter", 2) { bank.balance_in_helper }
else
  start_holder("holder") { bank.fetch_rates }
  Workload.spawn_many("waiter", 2) { bank.fetch_rates }
end
Workload.hang
