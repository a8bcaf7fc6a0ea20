package front

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const (
	steeringPath = "/front/steering"
	// transitionTime is how long a creation, an update or a deletion takes.
	transitionTime = 300 * time.Millisecond
)

// Steering decides how the transitions of a group, a node group or a Fargate profile end:
// its creation, updates, instance refreshes and deletion.
type Steering struct {
	// Hold keeps them from ending, and Fail has them end in failure.
	Hold, Fail bool
	// Issue makes a node group DEGRADED, and gives a group a failed scaling activity.
	Issue string
}

// Steer applies to whatever has or later gets that name, behind the front at endpoint.
// The zero Steering ends that.
func Steer(ctx context.Context, endpoint, name string, steering Steering) error {
	body, err := json.Marshal(steering)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, endpoint+steeringPath+"?name="+url.QueryEscape(name), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("steering %s: %s", name, response.Status)
	}
	return nil
}

func (f *Front) steer(w http.ResponseWriter, call Call) {
	var steering Steering
	if err := json.Unmarshal([]byte(call.Body), &steering); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	f.steering[call.Form.Get("name")] = steering
}

// due reports whether a transition of the named resource may end. Transitions move on
// when someone looks, so the front needs no timer.
func (f *Front) due(name string, began time.Time, takes time.Duration) bool {
	return !f.steering[name].Hold && f.now().Sub(began) >= takes
}
