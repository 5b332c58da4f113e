package doctor

import "testing"

func TestTheFreeTierIsAWarningOnlyWhileTheClusterCanComeNearIt(t *testing.T) {
	for _, test := range []struct{ resources, unbuilt, warnings int }{
		{449, 0, 0}, {450, 0, 1}, {300, 149, 0}, {300, 250, 1}, {500, 0, 1}, {501, 100, 0},
	} {
		if got := freeTierFindings(test.resources, test.unbuilt); len(got) != test.warnings {
			t.Errorf("%+v gives %+v", test, got)
		}
	}
}
