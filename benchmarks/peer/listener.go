package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apache/yunikorn-scheduler-interface/lib/go/si"
)

// tally notes the moment at which the last of the expected answers came.
type tally struct {
	what     string
	expected int64
	seen     atomic.Int64
	complete chan time.Time
}

func newTally(what string, expected int) *tally {
	return &tally{what: what, expected: int64(expected), complete: make(chan time.Time, 1)}
}

func (t *tally) add(accepted, rejected int) error {
	if rejected > 0 {
		check(fmt.Errorf("the core rejected %d %s", rejected, t.what))
	}
	if accepted > 0 && t.seen.Add(int64(accepted)) == t.expected {
		t.complete <- time.Now()
	}
	return nil
}

func (t *tally) wait() (at time.Time) {
	select {
	case at = <-t.complete:
	case <-time.After(patience):
		check(fmt.Errorf("the core took %d of %d %s in %s", t.seen.Load(), t.expected, t.what, patience))
	}
	return at
}

// listener is the resource manager's side of the scheduler interface. It only counts, and lets every node pass.
type listener struct{ apps, nodes, placements *tally }

func newListener(apps, nodes, requests int) listener {
	return listener{newTally("apps", apps), newTally("nodes", nodes), newTally("requests", requests)}
}

func (l listener) UpdateApplication(answer *si.ApplicationResponse) error {
	return l.apps.add(len(answer.Accepted), len(answer.Rejected))
}

func (l listener) UpdateNode(answer *si.NodeResponse) error {
	return l.nodes.add(len(answer.Accepted), len(answer.Rejected))
}

func (l listener) UpdateAllocation(answer *si.AllocationResponse) error {
	return l.placements.add(len(answer.New), len(answer.RejectedAllocations))
}

func (listener) Predicates(*si.PredicatesArgs) error { return nil }

func (listener) PreemptionPredicates(*si.PreemptionPredicatesArgs) *si.PreemptionPredicatesResponse {
	return nil
}

func (listener) SendEvent([]*si.EventRecord) {}

func (listener) UpdateContainerSchedulingState(*si.UpdateContainerSchedulingStateRequest) {}
