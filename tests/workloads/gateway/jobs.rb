# frozen_string_literal: true

require_relative "upstream"

class WebhookJob
  include Sidekiq::Worker

  def perform(_id)
    Upstream.fetch("/silent")
  end
end

Sidekiq.configure_server do |config|
  config.on(:startup) { Sidekiq.logger.info("ready for jobs") }
end
