package front

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"sync/atomic"
)

// refusal is an error of AWS's.
type refusal struct{ code, message string }

func (r *refusal) Error() string { return r.code + ": " + r.message }

func refuse(code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// statuses are those that differ from 400.
var statuses = map[string]int{
	"ResourceNotFoundException": http.StatusNotFound, "NotFoundException": http.StatusNotFound, "NoSuchEntity": http.StatusNotFound,
	"ResourceInUseException": http.StatusConflict, "TooManyRequestsException": http.StatusTooManyRequests,
	"RequestLimitExceeded": http.StatusServiceUnavailable, "SlowDown": http.StatusServiceUnavailable,
	"AccessDenied": http.StatusForbidden, "AccessDeniedException": http.StatusForbidden, "UnauthorizedOperation": http.StatusForbidden,
}

var requestIDs atomic.Int64

// write answers in the service's own form. The request ID is new each time, so that a
// caller which copies it into a status is caught.
func (r *refusal) write(w http.ResponseWriter, service string) {
	status, ok := statuses[r.code]
	if !ok {
		status = http.StatusBadRequest
	}
	id := fmt.Sprint("request-", requestIDs.Add(1))
	w.Header().Set("X-Amzn-Requestid", id)
	if service == "eks" || service == "ssm" {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Amzn-Errortype", r.code)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": r.message})
		return
	}
	reply := element("Error", text("Code", r.code), text("Message", r.message))
	switch service {
	case "s3":
	case "ec2":
		reply = element("Response", element("Errors", reply), text("RequestID", id))
	default:
		reply = element("ErrorResponse", reply, text("RequestId", id))
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(reply)
}
