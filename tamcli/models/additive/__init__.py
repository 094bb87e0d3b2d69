"""The additive model: normal equations, the choice of penalties, and prediction."""
