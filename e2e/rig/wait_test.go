//go:build e2e

package rig

import (
	"strconv"
	"testing"
)

func TestGivenUp(t *testing.T) {
	crashed := func(restarts int, job string) unit {
		return unit{"SubState": "auto-restart", "NRestarts": strconv.Itoa(restarts), "Job": job, changed: "20"}
	}
	over, beganBefore, beganAfter := unit{started: "10"}, unit{"Job": "1", started: "10"}, unit{"Job": "1", started: "30"}
	for name, c := range map[string]struct {
		daemon, nodeadm   unit
		scriptsOver, want bool
	}{
		"running after many restarts":     {unit{"ActiveState": "active", "NRestarts": "9"}, over, true, false},
		"crashed, and all is over":        {crashed(0, ""), over, true, true},
		"crashed while scripts run":       {crashed(crashLoop-1, ""), over, false, false},
		"crashed under nodeadm":           {crashed(0, ""), beganBefore, true, true},
		"crashed before nodeadm":          {crashed(0, ""), beganAfter, true, false},
		"nodeadm's start is queued":       {crashed(0, "2"), beganAfter, true, false},
		"the last restart is only queued": {crashed(crashLoop, "2"), beganAfter, true, false},
		"the last restart has failed":     {crashed(crashLoop, ""), over, false, true},
		"a script keeps starting it":      {crashed(crashLoop+1, "2"), over, false, true},
	} {
		if got := givenUp(c.daemon, c.nodeadm, c.scriptsOver); got != c.want {
			t.Errorf("%s: given up is %t, want %t", name, got, c.want)
		}
	}
}
