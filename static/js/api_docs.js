const reference = document.getElementById("reference");

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  defaultModelsExpandDepth: 0,
  syntaxHighlight: false,
  validatorUrl: null, // its default is an outside host
});
