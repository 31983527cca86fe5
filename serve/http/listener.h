// Brings HTTP requests to a service, with a thread for each connection.
#ifndef MLC_SERVE_HTTP_LISTENER_H
#define MLC_SERVE_HTTP_LISTENER_H

#include "serve/service.h"

namespace mlc::serve {

class Listener {
public:
  // Takes the host and port of the service's settings. The service must outlive it.
  static llvm::Expected<std::unique_ptr<Listener>> bind(Service &service);
  virtual ~Listener() = default;

  // The one that the system chose, if the settings have 0.
  virtual int port() const = 0;
  // Returns when it has been stopped, and every request that had begun is answered.
  virtual llvm::Error run() = 0;
  // Refuses new connections, and closes idle ones. A signal handler may call it.
  virtual void stop() = 0;
};

} // namespace mlc::serve

#endif // MLC_SERVE_HTTP_LISTENER_H
