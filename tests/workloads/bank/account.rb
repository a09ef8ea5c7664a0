# frozen_string_literal: true

class Account < ActiveRecord::Base
  BOOKS = Mutex.new
  LOCK_TIMEOUT = ENV.fetch("LOCK_TIMEOUT", nil)

  def self.deposit(amount)
    transaction do
      limit_lock_waits if LOCK_TIMEOUT
      update_counters(1, balance: amount)
    end
  end

  def self.withdraw(amount)
    transaction do
      update_counters(1, balance: -amount)
      Gateway.charge
    end
  end

  # These two take the row and the Mutex in opposite orders.
  def self.audit
    transaction do
      update_counters(1, balance: 0)
      sleep 0.05 until BOOKS.locked?
      BOOKS.synchronize { 0 }
    end
  end

  def self.adjust = BOOKS.synchronize { update_counters(1, balance: 1) }

  def self.limit_lock_waits
    is_postgres = connection.adapter_name == "PostgreSQL"
    connection.execute(is_postgres ? "SET LOCAL lock_timeout = '#{LOCK_TIMEOUT}s'"
                                   : "SET innodb_lock_wait_timeout = #{LOCK_TIMEOUT}")
  end
end
