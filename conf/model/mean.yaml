loss: squared
