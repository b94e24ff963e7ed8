"""How much does each system lose to each operator?"""
