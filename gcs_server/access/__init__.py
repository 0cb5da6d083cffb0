"""Who may do what: roles, accounts and the station's certificate."""
