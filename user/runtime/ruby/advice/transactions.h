/* The transactions of ActiveRecord, Sequel and the drivers. */
#pragma once

#include "analyze/transactions.h"

transaction_test ruby_transaction_of;
