name: ar_filter
