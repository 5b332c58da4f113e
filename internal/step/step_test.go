package step

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEnteringAStepClearsTheLastAndFollowsTheTable(t *testing.T) {
	work := Work{Known{Verified: true}, Intent{Force: true}, Progress{Step: Build, stage: &building{MayExist: true}}}
	n := NewNode(work, Given{}, nil)
	n.enter(Boot, nil)
	if n.BadMove || n.VM().MayExist || !n.Verified || !n.Force {
		t.Errorf("the node is %+v", n)
	}
	n.enter(Keep, nil)
	if !n.BadMove || n.Step != Boot {
		t.Errorf("it went from boot to %s", n.Step)
	}
}

func TestTheManualShowsTheTableOfSteps(t *testing.T) {
	manual, err := os.ReadFile("../../docs/dev/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for step, row := range steps {
		var next []string
		for _, s := range row.next {
			next = append(next, string(s))
		}
		name := strings.Replace("`"+string(step)+"`", "``", "no work", 1)
		want := regexp.MustCompile(fmt.Sprintf(`(?m)^\| %s \|.*\| %s \|$`, name, strings.Join(next, ", ")))
		if !want.Match(manual) {
			t.Errorf("the page on the architecture lacks a row like %s", want)
		}
	}
}
