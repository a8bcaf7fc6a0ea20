package meter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// Profile saves CPU profiles of the program whose profiler is at address, until finish is
// called, and then its heap. A profile's length is set in advance, so it takes short ones
// in a row; go tool pprof merges them. After each it saves the heap too, to catch its peak.
func Profile(ctx context.Context, address, prefix string) (finish func() error) {
	stop, done := make(chan struct{}), make(chan error, 1)
	go func() {
		for i := 1; ; i++ {
			err := errors.Join(
				save(ctx, address, "profile?seconds=2", fmt.Sprintf("%s.cpu-%03d.pprof", prefix, i)),
				save(ctx, address, "heap", fmt.Sprintf("%s.heap-%03d.pprof", prefix, i)))
			if err != nil {
				done <- err
				return
			}
			select {
			case <-stop:
				done <- save(ctx, address, "heap?gc=1", prefix+".heap.pprof")
				return
			default:
			}
		}
	}()
	return func() error {
		close(stop)
		return <-done
	}
}

func save(ctx context.Context, address, page, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/debug/pprof/"+page, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return os.WriteFile(file, content, 0o644)
}
