"""Networks: written in torch or as a default plan, and run compiled or in torch."""
