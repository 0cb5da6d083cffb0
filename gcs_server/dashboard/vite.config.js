export default {
  build: {
    outDir: "../static",
    emptyOutDir: true,
    chunkSizeWarningLimit: 1500,
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "third-party-licences.md" },
  },
  worker: { format: "es" },
};
