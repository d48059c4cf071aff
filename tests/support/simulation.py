from benchmarks import simulation


def simulate(model, samples, *, clients=1, stagger=0, tokens=lambda sample: 500, **settings):
    sizes, starts = [tokens(sample) for sample in range(samples)], [n * stagger for n in range(clients)]
    results = simulation.simulate(model, sizes, starts, **settings)
    return results if clients > 1 else results[0]
