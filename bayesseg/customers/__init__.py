"""From orders to customers: `order_dates` and `order_lines` read the orders, and `summary` adds them up."""
