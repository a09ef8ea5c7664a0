/* JDBC's transactions, by their frameworks' frames and by their pooled connections. */
#pragma once

#include "analyze/transactions.h"

transaction_test jdbc_transaction_of;
