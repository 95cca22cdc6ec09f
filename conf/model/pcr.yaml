loss: squared
components: ${gkx.integers:0,100}
