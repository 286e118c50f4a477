//! Loading a subject's images into a kind cluster.

use super::{
    Kind, KindError,
    tool::{self, docker},
};

impl Kind {
    /// Copies images from the local Docker engine into the cluster's node.
    pub async fn load(&self, images: &[&str]) -> Result<(), KindError> {
        for image in images {
            let archive = tempfile::NamedTempFile::new_in(self.home.path(""))?;
            let path = archive.path().to_string_lossy();
            // With the containerd image store, `kind load docker-image` fails on a pulled image,
            // whose index names platforms that Docker does not hold (kind issue 3795). A Docker
            // that cannot save one platform has the older store, or the image has only another.
            let (source, name) = match self.save_for_node(image, &path).await {
                Ok(()) => ("image-archive", &*path),
                Err(_) => ("docker-image", *image),
            };
            tool::run(&self.program, &["load", source, "--name", &self.home.name, name]).await?;
        }
        Ok(())
    }

    /// Saves `image` as an archive at `path`, for the node's platform alone.
    async fn save_for_node(&self, image: &str, path: &str) -> Result<(), KindError> {
        let format = "{{.Os}}/{{.Architecture}}";
        let platform =
            docker(&["image", "inspect", "--format", format, &self.config.image]).await?;
        docker(&["save", "--platform", platform.trim(), "--output", path, image]).await.map(drop)
    }
}
