//! A client and its tools, made from the configuration.

use std::path::Path;
use std::sync::Arc;

use tole_core::failover::HealthStore;
use tole_core::{Client, ClientOptions, Toolkit, ToolkitOptions, create_client, create_toolkit};

use crate::config::Config;
use crate::exit::Failure;

/// A configuration that has been checked. Nothing has been started yet.
pub(crate) struct Plan {
    pub client: Client,
    tools: ToolkitOptions,
    toolkit: Toolkit,
}

pub(crate) struct Agent {
    pub client: Client,
    pub toolkit: Toolkit,
}

impl Plan {
    pub(crate) async fn check(
        config: Config,
        health: Option<Arc<dyn HealthStore>>,
    ) -> Result<Self, Failure> {
        let client = create_client(ClientOptions { health_store: health, ..config.client });
        client.check().map_err(Failure::invalid)?;
        let toolkit = create_toolkit(config.tools.clone()).await.map_err(Failure::invalid)?;
        Ok(Self { client, tools: config.tools, toolkit })
    }

    pub(crate) fn has_tools(&self) -> bool {
        !self.tools.tools.is_empty()
    }

    pub(crate) async fn start(self, _working_dir: Option<&Path>) -> Result<Agent, Failure> {
        Ok(Agent { client: self.client, toolkit: self.toolkit })
    }
}

impl Agent {
    pub(crate) async fn stop(self) {}
}
