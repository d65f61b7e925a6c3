package action

import (
	"fmt"
	"time"

	"yamtam.io/kindred/internal/object"
)

// fightInterval is the most time between two of the repairs that start a fight.
const fightInterval = 2 * time.Second

// Repair runs write, which undoes what someone else did to an object. When they keep doing it,
// repairs slow down, with a warning that ends in advice. A change that the rule itself asks for is not a repair.
func (r *Run) Repair(id object.ID, what, advice string, write func() error) error {
	repairs := &r.History(id).Repairs
	if repairs.Count < freeRounds && r.Now.Sub(repairs.At) > fightInterval {
		repairs.Count = 0
	}
	message := fmt.Sprintf("%s keeps being %s, so repairs are slowing down", id, what)
	if wait := r.SlowDown(repairs, "RepairFight", message, advice); wait != nil {
		wait.Working = true
		return wait
	}
	r.Explain(Repaired, "it was "+what)
	err := write()
	if err == nil {
		repairs.Add(r.Now)
		r.Repaired(id)
	}
	return err
}
