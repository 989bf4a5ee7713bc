# No logger. The report, tables and plots are still written.
{}
