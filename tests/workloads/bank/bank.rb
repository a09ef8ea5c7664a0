# frozen_string_literal: true

require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require "securerandom"
require_relative "gateway"

# A Rails application whose requests all change one row. DATABASE_URL names its database.
class Bank < Rails::Application
  config.load_defaults "#{Rails::VERSION::MAJOR}.#{Rails::VERSION::MINOR}"
  config.root = Dir.pwd
  config.cache_classes = true
  config.eager_load = true
  config.logger = ActiveSupport::Logger.new("rails.log")
  config.secret_key_base = SecureRandom.hex
  routes.append do
    %w[deposit withdraw audit adjust].each { |action| get action, to: "accounts##{action}" }
  end
  initialize!
end

require_relative "account"

class AccountsController < ActionController::API
  rescue_from(ActiveRecord::LockWaitTimeout) { head :service_unavailable }

  def deposit = render(json: Account.deposit(10))

  def withdraw = render(json: Account.withdraw(10))

  def audit = render(json: Account.audit)

  def adjust = render(json: Account.adjust)
end
