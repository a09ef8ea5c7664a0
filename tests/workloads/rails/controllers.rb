# frozen_string_literal: true

class ProductsController < ActionController::API
  def index
    render json: Product.order(:name).limit(params[:limit])
  end

  def show
    product = Product.find(params[:id])
    render json: { name: product.name, stock: product.stock }
  end
end

# Now and then an order computes, so the hog always runs beside other requests.
class OrdersController < ActionController::API
  ORDERS_PER_TOTAL = 8
  ORDERS = Concurrent::AtomicFixnum.new

  def show
    stock = Product.find(params[:id]).stock
    total = yearly_total if (ORDERS.increment % ORDERS_PER_TOTAL).zero?
    render json: { stock: stock, total: total }
  end

  private

  def yearly_total
    total = 0
    3_000_000.times { |row| total += row * row % 7 }
    total
  end
end

class TransfersController < ActionController::API
  def show
    render json: Transfer.new.book
  end
end
