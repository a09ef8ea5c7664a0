# frozen_string_literal: true

require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require "io/wait"
require "securerandom"
require "socket"

# A Rails application, set up as for production. DATABASE_URL names its sqlite file.
class Shop < Rails::Application
  config.load_defaults "#{Rails::VERSION::MAJOR}.#{Rails::VERSION::MINOR}"
  config.root = Dir.pwd
  config.cache_classes = true
  config.eager_load = true
  config.logger = ActiveSupport::Logger.new("rails.log")
  config.secret_key_base = SecureRandom.hex
  routes.append do
    get "products", to: "products#index"
    get "products/:id", to: "products#show"
    get "orders/:id", to: "orders#show"
    get "transfers/:id", to: "transfers#show"
  end
  initialize!
end

ActiveRecord::Base.connection.create_table(:products, force: true) { |table| table.string :name }

class Product < ActiveRecord::Base
  WAREHOUSE = UNIXSocket.pair

  # Waits on a socket, as if for another service's reply.
  def stock
    WAREHOUSE.first.wait_readable(rand(0.1..0.2))
    id
  end
end

Product.insert_all!(Array.new(500) { |number| { name: "kettle #{number}" } })

# Transfers go each way in turn, and lock the accounts in that order. Two at once deadlock.
class Transfer
  ACCOUNTS = [Mutex.new, Mutex.new].freeze
  COUNT = Concurrent::AtomicFixnum.new

  def book
    from, to = ACCOUNTS.rotate(COUNT.increment)
    from.synchronize do
      sleep 0.5
      to.synchronize { :booked }
    end
  end
end
