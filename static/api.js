// Renders the API reference with Swagger UI, which the page loads before this script.

/** @type {(options: object) => void} */
const renderSwaggerUi = Reflect.get(window, "SwaggerUIBundle");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

// By default, Swagger UI would send the document to a validator on another host.
renderSwaggerUi({ url: "/v1/openapi.json", dom_id: "#reference", validatorUrl: null, deepLinking: true });
