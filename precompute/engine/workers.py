"""Where batches run: in this process, or on Ray actors."""

from dataclasses import dataclass

from precompute.engine.pool import Factory, LocalPool, Pool


@dataclass(frozen=True)
class Workers:
    count: int = 1
    ray_address: str | None = None

    @property
    def use_ray(self) -> bool:
        return self.count > 1 or bool(self.ray_address)

    def has_gpu(self) -> bool | None:
        """Whether a cluster has a GPU. None where the work runs on this machine, which can then be asked itself."""
        if not self.ray_address:
            return None
        from precompute.engine.ray_pool import count_gpus

        return count_gpus(self.ray_address) > 0

    def pool(self, factory: Factory, uses_gpu: bool) -> Pool:
        """Nothing is loaded until the first batch, so a finished run resumes at once."""
        if not self.use_ray:
            return LocalPool(factory)
        from precompute.engine.ray_pool import RayPool

        return RayPool(factory, self.count, self.ray_address, uses_gpu)
