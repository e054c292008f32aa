"""What is known of past payments: coded rows, each account's kept history, and the market of everyone's."""
