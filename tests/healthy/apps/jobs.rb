# frozen_string_literal: true

require_relative "../../workloads/rails/jobs"

# It queues no successor, so Sidekiq goes idle when its client stops.
class CheckStockJob
  include Sidekiq::Worker

  def perform(id)
    Product.find(id).stock
  end
end
