# frozen_string_literal: true

require "sidekiq"

# It takes as long as it is told to, in steps that each wait as if for a slow service.
class ExportJob
  include Sidekiq::Worker

  def perform(seconds, step)
    (seconds / step).times { sleep step }
  end
end

Sidekiq.configure_server { |config| config.on(:startup) { puts "ready for jobs" } }
$stdout.sync = true
