"""Find a potential for RLS-PD on BILINEAR*, and prove a runtime bound for all n, α and β."""

import markov
import proofs_check

n, alpha, beta = map(markov.symbol, ("n", "alpha", "beta"))
model = markov.RLSPD(markov.BilinearStar(n, alpha, beta))

# The distance to OPT, with an unknown weight for each of the four directions.
template = (
    "a*max(i - beta*n, 0) + b*max(beta*n - i, 0) + c*max(j - alpha*n, 0) + d*max(alpha*n - j, 0)"
)
found = proofs_check.find_potential(model, template, ["a", "b", "c", "d"], at_least="V/(2*n)")
print(found)

theorem = proofs_check.multiplicative_drift(
    model, found.potential, delta="1/(2*n)", least="min(alpha, 1 - alpha, beta, 1 - beta)"
)
print(theorem)
print(theorem.compare(start=(0, 0), n=100, alpha=0.3, beta=0.6))
