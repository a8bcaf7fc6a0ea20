package ocm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// controlPath is no part of OCM's API.
const controlPath = "/stand-in/clusters/"

func (s *Server) record(w http.ResponseWriter, r *http.Request) {
	c := s.lock(r.PathValue("cluster"))
	defer c.mu.Unlock()
	if err := s.advance(c); err != nil {
		failure(http.StatusInternalServerError, "%v", err).write(w)
		return
	}
	out := Record{Pools: map[string]Pool{}, Calls: c.calls}
	for name, pool := range c.pools {
		if name != DefaultPool {
			out.Pools[name] = *pool
		}
	}
	reply{http.StatusOK, out}.write(w)
}

func (s *Server) control(w http.ResponseWriter, r *http.Request) {
	var controls Controls
	if err := json.NewDecoder(r.Body).Decode(&controls); err != nil {
		failure(http.StatusBadRequest, "%v", err).write(w)
		return
	}
	c := s.lock(r.PathValue("cluster"))
	defer c.mu.Unlock()
	c.controls = controls
}

// Remote is a test's hold on one cluster of a server, which may be in another process.
type Remote struct{ URL, Cluster string }

// Record returns the cluster's pools but for [DefaultPool], and the calls about it.
func (r Remote) Record(ctx context.Context) (record Record, err error) {
	body, err := r.do(ctx, http.MethodGet, controlPath+r.Cluster, nil, "")
	if err == nil {
		err = json.Unmarshal(body, &record)
	}
	return record, err
}

// Control replaces the cluster's controls.
func (r Remote) Control(ctx context.Context, controls Controls) error {
	body, err := json.Marshal(controls)
	if err == nil {
		_, err = r.do(ctx, http.MethodPut, controlPath+r.Cluster, nil, string(body))
	}
	return err
}

// Call does what a person might: it logs in and calls a path such as node_pools/workers.
func (r Remote) Call(ctx context.Context, method, path, body string) error {
	form := url.Values{"grant_type": {"refresh_token"}, "client_id": {"cloud-services"}, "refresh_token": {OfflineToken}}
	reply, err := r.do(ctx, http.MethodPost, TokenPath, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
	if err != nil {
		return err
	}
	var token map[string]string
	if err := json.Unmarshal(reply, &token); err != nil {
		return err
	}
	_, err = r.do(ctx, method, clustersPath+r.Cluster+"/"+path,
		http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token["access_token"]}}, body)
	return err
}

func (r Remote) do(ctx context.Context, method, path string, header http.Header, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(reply))
	}
	return reply, err
}

// Writes returns the calls that were not reads.
func (r Record) Writes() (writes []Call) {
	for _, call := range r.Calls {
		if call.Method != http.MethodGet {
			writes = append(writes, call)
		}
	}
	return writes
}
