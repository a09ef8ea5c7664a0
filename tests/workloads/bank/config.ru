# frozen_string_literal: true

require File.expand_path("bank", File.dirname(__FILE__))

run Rails.application
