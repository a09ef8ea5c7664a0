# frozen_string_literal: true

require "rails"
require "sidekiq/rails"
require_relative "shop"

# Each job queues its successor, so the tests set the load by how many they start.
class StockJob
  include Sidekiq::Worker

  def perform(id)
    Product.find(id).stock
    self.class.perform_async(id)
  end
end

class InvoiceJob
  include Sidekiq::Worker

  def perform(id)
    total = 0
    3_000_000.times { |row| total += row * row % 7 }
    self.class.perform_async(id)
  end
end

Sidekiq.configure_server do |config|
  config.on(:startup) { Sidekiq.logger.info("ready for jobs") }
end

class TransferJob
  include Sidekiq::Worker

  def perform(_id)
    Transfer.new.book
  end
end
