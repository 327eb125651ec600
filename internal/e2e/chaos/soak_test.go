//go:build soak

package chaos

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

func TestSoakOverResend(t *testing.T) { runChaos(t, useResend, soakPlan(t)) }
func TestSoakOverSMTP(t *testing.T)   { runChaos(t, useRelay, soakPlan(t)) }

// soakPlan has a random seed, unless SOAK_SEED repeats that of an earlier run.
func soakPlan(t *testing.T) plan {
	seed := setting(t, "SOAK_SEED", rand.IntN(1e9))
	return plan{seed: uint64(seed), strikes: setting(t, "SOAK_STRIKES", 750), strikesADay: 25}
}

func setting(t *testing.T, name string, otherwise int) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(otherwise)))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}
